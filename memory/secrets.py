"""Masking of API keys and tokens, so that they never become memories."""

import re

MASK = "[secret]"

_BY_SHAPE = re.compile(
    r"""
    -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY-----(?:[\w\s+/=:,\\]|-(?!-))*+
      (?:-----END[A-Z ]{0,30}PRIVATE\ KEY----- (?:\.?[\w-])*+ )?
    | (?<![A-Za-z0-9]) (?:
        (?: sk- | [sr]k_(?:live|test)_ | gsk_ | xai- | hf_ | gh[pousr]_ | github_pat_ | glpat- | npm_
          | pypi- | xox[abprs]- | AIza ) (?= [\w-]{0,60}? (?:\d|[A-Za-z]{16}) ) [\w-]{16,}
        | (?:AKIA|ASIA) [A-Z0-9]{16} (?:\.?[\w-])*+
        | (?<![\w-]) eyJ [\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]+
    )
    | (?<!\d) \d{5,12} : [\w-]{30,}
    """,
    re.VERBOSE | re.ASCII,
)
# A value with no telling shape is known by what stands before it. Prose such as "the wifi password is
# tulip" is left alone: people say that in order to have it remembered.
_BY_NAME = re.compile(
    r"""
    ( (?: api[ _-]?key | [_-]key | secret | token ) ["']? [ \t]{0,8} (?: [:=] | \ is\  ) [ \t]{0,8} ["']?
      | \b bearer \  ) (?= [\w+/=.-]{0,200}? \d ) [\w+/=.-]{11,} [\w+/=-]
    | ( (?-i: APIKEY | _KEY | SECRET | TOKEN | PASSWORD | PASSWD ) = ["']?
      | (?: api_?key | secret_key | _secret | _token | password | passwd )
        (?: ["']?[ ]?[:=][ ]?["'] | = (?= [^\s"'(\[]{0,60}? \d ) )
      ) (?! \[secret\] | [$<{] | os\. ) [^\s"']{6,}
    | ( :// [^\s/:@]{1,64} : ) [^\s/@]{1,200} (?=@)
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def mask(text: str) -> str:
    text = _BY_SHAPE.sub(MASK, text)
    return _BY_NAME.sub(lambda found: (found[1] or found[2] or found[3]) + MASK, text)
