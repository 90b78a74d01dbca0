"""A report's page as its reader sees it."""

import html
import re


def text_of(markup):
    return html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", markup))


def cautions_of(page):
    return list(map(text_of, re.findall(r'<p class="caution">(.*?)</p>', page)))


def tables_of(page):
    """By the heading above it, the cells of each table. A forest's are without its drawing."""
    page, tables = re.sub(r'<td class="(plot|axis)".*?</td>', "", page), {}
    for title, table in re.findall(r"(?s)<h[23]>(.*?)</h[23]>|<table(.*?)</table>", page):
        if title:
            heading = text_of(title)
            continue
        rows = (re.findall(r"<t[hd]\b.*?</t[hd]>", row) for row in table.split("<tr")[1:])
        tables[heading] = [list(map(text_of, row)) for row in rows]
    return tables
