"""Drives a node with the `yourls` client. The node has `old`, with 8 clicks, and `idle`, with none."""

import sys
import unittest
from datetime import datetime

import yourls

check = unittest.TestCase()
address, key = sys.argv[1:]
client = yourls.YOURLSClient(address, signature=key)
target = "https://example.com/a?b=1&c=2"

made = client.shorten(target, keyword="spring", title="Café & more")
check.assertEqual((made.shorturl, made.url, made.title), ("https://short.test/spring", target, "Café & more"))
check.assertEqual([client.expand("spring"), client.expand(made.shorturl)], [target, target])
generated = client.shorten("https://example.com/other")
check.assertEqual(client.expand(generated.keyword), "https://example.com/other")

old = client.url_stats("old")
check.assertEqual((old.clicks, old.date), (8, datetime(2019, 5, 1, 12)))
check.assertEqual(client.db_stats(), yourls.DBStats(total_clicks=8, total_links=4))
for order, start, first in [("top", 0, old.shorturl), ("bottom", 3, old.shorturl), ("last", 1, made.shorturl)]:
    links, totals = client.stats(order, limit=1, start=start)
    check.assertEqual((links[0].shorturl, totals.total_links), (first, 4))
check.assertEqual(len({link.shorturl for link in client.stats("rand", limit=4)[0]}), 4)

check.assertRaises(yourls.YOURLSNoURLError, client.shorten, "")
check.assertRaises(yourls.YOURLSNoLoopError, client.shorten, made.shorturl)
check.assertRaises(yourls.YOURLSHTTPError, client.expand, "nothing")
check.assertRaises(yourls.YOURLSHTTPError, yourls.YOURLSClient(address, signature="wrong").db_stats)
