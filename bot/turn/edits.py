"""An edit corrects what is remembered, and gets no reply: /retry asks for one."""

import time
from dataclasses import replace

from bot.mail import inbox
from bot.mail.inbox import Pending
from bot.turn.reading import Reading
from memory import Db, messages, sessions

CORRECTION = "[edited an earlier message to:]\n"


def apply_edit(db: Db, item: Pending) -> None:
    incoming, session = item.incoming, sessions.get(db, item.session_id)
    if not inbox.close(db, [item]) or session is None or incoming.origin is None:
        return
    # A message that is not stored was erased, incognito or not meant for the bot, and must stay unknown.
    stored = messages.latest_version(db, item.scope.chat_id, incoming.origin)
    said = Reading(incoming=replace(incoming, attachment=None)).messages
    if stored is None or not said or (edited := said[0]).text == stored.text.removeprefix(CORRECTION):
        return
    in_context = any(message.id == stored.id for message in sessions.context(db, session.id))
    if in_context and stored.awaits_saving and stored.origin == incoming.origin and not incoming.attachment:
        sessions.reword(db, session, stored, edited.text)
    else:
        correction = replace(edited, text=CORRECTION + edited.text, origin=f"{incoming.origin}+{item.id}")
        sessions.append(db, session, [correction], time.time())
