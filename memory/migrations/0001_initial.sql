-- Times are Unix seconds. A topic_id of 0 means "no topic". AUTOINCREMENT marks ids that are held
-- outside their table (buttons, jobs, the index) and so must never be reused after an erasure.

CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    model TEXT,
    persona TEXT,
    timezone TEXT,
    forgetting TEXT,                           -- the words of a /forget that awaits its button
    revision INTEGER NOT NULL DEFAULT 0,       -- rises with every change to facts and every erasure
    erasures INTEGER NOT NULL DEFAULT 0,       -- a turn that began before the latest is taken again
    tidy_size INTEGER NOT NULL DEFAULT 0,      -- size of the facts after the last tidy-up
    files_stale INTEGER NOT NULL DEFAULT 0,    -- changes that the files do not show yet
    file_revision INTEGER NOT NULL DEFAULT 0,  -- the revision last written to MEMORY.md
    file_stamp TEXT                            -- how MEMORY.md looked when last written or read
);
CREATE INDEX chats_stale ON chats (id) WHERE files_stale;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    topic_id INTEGER NOT NULL,
    sealed INTEGER NOT NULL DEFAULT 0,
    incognito INTEGER NOT NULL DEFAULT 0,
    active_at REAL                             -- NULL once a job covers everything said
);
CREATE INDEX sessions_chat ON sessions (chat_id, topic_id, sealed);
CREATE INDEX sessions_active ON sessions (active_at) WHERE active_at IS NOT NULL;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    session_id INTEGER,                        -- NULL once archived
    role TEXT NOT NULL CHECK (role IN ('user', 'assistant', 'document')),
    speaker_id INTEGER,
    speaker TEXT NOT NULL,                     -- a name; for a document, its file name and page
    text TEXT NOT NULL,
    at REAL NOT NULL,
    -- live: not consolidated yet. kept: consolidated, still in context. parked: no model could save it.
    state TEXT NOT NULL CHECK (state IN ('live', 'kept', 'parked', 'archived')),
    saved_chars INTEGER NOT NULL DEFAULT 0,    -- how much of a very long live message is consolidated
    origin TEXT,                               -- where it came from, so that nothing is stored twice
    pictures TEXT                              -- JSON list of file references, never bytes
);
CREATE INDEX messages_chat ON messages (chat_id, at);
CREATE INDEX messages_session ON messages (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX messages_parked ON messages (chat_id) WHERE state = 'parked';
CREATE UNIQUE INDEX messages_origin ON messages (chat_id, origin) WHERE origin IS NOT NULL;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    session_id INTEGER UNIQUE,                 -- NULL for a tidy-up of the facts
    last_message_id INTEGER,                   -- NULL for a sealed session: all of it
    payer INTEGER,                             -- the user whose budget it counts against
    queued_at REAL NOT NULL,
    due_at REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,       -- walks in a row that saved nothing
    strikes INTEGER NOT NULL DEFAULT 0         -- those among them that every model answered wrongly
);
CREATE INDEX jobs_chat ON jobs (chat_id);

CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    at REAL NOT NULL,                          -- when its source was said
    source TEXT NOT NULL CHECK (source IN ('chat', 'user', 'file', 'import', 'tidy')),
    added INTEGER NOT NULL,                    -- the chat's revision that added it
    retired INTEGER                            -- and the one that retired it
);
CREATE INDEX facts_chat ON facts (chat_id, retired);

CREATE TABLE changes (
    chat_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    source TEXT NOT NULL,
    at REAL NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (chat_id, revision)
) WITHOUT ROWID;

CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    at REAL NOT NULL,
    rolled INTEGER NOT NULL DEFAULT 0          -- written to its month's file
);
CREATE INDEX history_chat ON history (chat_id, at);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    topic_id INTEGER NOT NULL,
    session_id INTEGER,                        -- NULL once set aside
    content TEXT NOT NULL,                     -- JSON
    crashes INTEGER NOT NULL DEFAULT 0,
    preview_id INTEGER                         -- the message that a group's reply is streaming into
);
CREATE INDEX inbox_chat ON inbox (chat_id, topic_id);
CREATE INDEX inbox_session ON inbox (session_id);

CREATE TABLE seen_updates (
    at REAL NOT NULL,
    key TEXT NOT NULL UNIQUE
);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    topic_id INTEGER NOT NULL,
    content TEXT NOT NULL,                     -- JSON
    pieces_sent INTEGER NOT NULL DEFAULT 0,
    doubt INTEGER NOT NULL DEFAULT 0           -- grows with each unconfirmed try at the next piece
);
CREATE INDEX outbox_chat ON outbox (chat_id);

CREATE TABLE access (
    id INTEGER PRIMARY KEY,                    -- a user's id or a group's
    name TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('admin', 'allowed', 'asked', 'denied')),
    at REAL NOT NULL
);
CREATE INDEX access_state ON access (state, at);

CREATE TABLE reminders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id INTEGER NOT NULL,
    topic_id INTEGER NOT NULL,
    user_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    start TEXT NOT NULL,                       -- wall-clock time of the first occurrence, ISO 8601
    rule TEXT,                                 -- RFC 5545 recurrence rule
    timezone TEXT NOT NULL,
    due_at REAL NOT NULL
);
CREATE INDEX reminders_due ON reminders (due_at);
CREATE INDEX reminders_chat ON reminders (chat_id);

CREATE TABLE attempts (
    at REAL NOT NULL,
    purpose TEXT NOT NULL,
    model TEXT NOT NULL,
    outcome TEXT NOT NULL,
    seconds REAL NOT NULL,
    tokens_in INTEGER NOT NULL,
    tokens_out INTEGER NOT NULL,
    cost REAL NOT NULL
);
CREATE INDEX attempts_at ON attempts (at);

CREATE TABLE spending (
    day TEXT NOT NULL,                         -- in the operator's time zone
    user_id INTEGER NOT NULL,                  -- 0 for work that no user caused
    purpose TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, user_id, purpose)
) WITHOUT ROWID;

CREATE TABLE state (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

-- The search index. It holds hashes and offsets, never text. Passages of one chat, kind and thread
-- are numbered in order, so neighbours have adjacent ids. A passage's block is its id / 1024.

CREATE TABLE search_blocks (
    id INTEGER PRIMARY KEY,
    chat_id INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    last_id INTEGER NOT NULL,                  -- of the last passage added
    passages INTEGER NOT NULL,
    earliest REAL NOT NULL,
    latest REAL NOT NULL,
    model TEXT NOT NULL DEFAULT '',            -- whose vectors it has
    vectors INTEGER NOT NULL DEFAULT 0,
    finished TEXT AS (iif(vectors = passages, model, ''))
);
CREATE INDEX search_blocks_chat ON search_blocks (chat_id, kind, thread);
CREATE INDEX search_blocks_finished ON search_blocks (finished);

CREATE TABLE search_passages (
    id INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    item_id INTEGER NOT NULL,
    at REAL NOT NULL,
    start INTEGER NOT NULL,                    -- offsets in the item's text, once secrets are masked
    stop INTEGER NOT NULL,
    worth REAL NOT NULL                        -- multiplies its score for any query
);
CREATE INDEX search_passages_item ON search_passages (kind, item_id);

CREATE TABLE search_postings (
    block INTEGER NOT NULL,
    term INTEGER NOT NULL,
    places TEXT NOT NULL,                      -- one character for each passage that has the term
    PRIMARY KEY (block, term)
) WITHOUT ROWID;

CREATE TABLE search_vectors (
    id INTEGER PRIMARY KEY,                    -- the passage's
    signs BLOB NOT NULL,                       -- a bit for each dimension
    vector BLOB NOT NULL                       -- a signed byte for each dimension
);

-- A block's signs again, in one row, so that a first pass over a large chat is quick.
CREATE TABLE search_signs (
    block INTEGER PRIMARY KEY,
    ids TEXT NOT NULL,                         -- separated by commas
    signs BLOB NOT NULL
);
