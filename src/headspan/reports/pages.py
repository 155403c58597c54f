"""A report as an HTML page."""

from collections.abc import Iterable
from html import escape

from headspan.reports.escaping import escape_unprintable

_STYLE = """
body { margin: 2rem auto; max-width: 60rem; padding: 0 1rem; font: 16px/1.5 Helvetica, Arial, sans-serif; }
table { border-collapse: collapse; }
th, td { padding: 0.15rem 0.8rem; border-bottom: 1px solid #d0d7de; text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
svg { max-width: 100%; height: auto; }
"""


def render_html_page(title: str, introduction: str, sections: Iterable[tuple[str, str]]) -> str:
    """Render a self-contained HTML page.

    Args:
        title: The plain-text title.
        introduction: A plain-text paragraph.
        sections: Pairs of a plain-text heading and its HTML content.

    Returns:
        The HTML document.
    """
    title, introduction = (escape(escape_unprintable(text)) for text in (title, introduction))
    head = f'<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n<title>{title}</title>'
    body = "\n".join(f"<h2>{escape(heading)}</h2>\n{content}" for heading, content in sections)
    return f"<!DOCTYPE html>\n{head}\n<style>{_STYLE}</style>\n<h1>{title}</h1>\n<p>{introduction}</p>\n{body}\n"
