"""Markdown formatting."""

from particlelab.pipeline.formatting import escape_markdown


def test_escape_markdown_escapes_markup_and_joins_lines():
    assert escape_markdown("<b>|[a](b)\n$x$ my_class") == r"\<b\>\|\[a\](b) \$x\$ my_class"
