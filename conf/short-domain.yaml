# A domain that holds nothing but links, as short as they can be, for print.
listen: "[::]:80"
public_url: https://exa.mp
tls:
  listen: "[::]:443"
  acme: { email: ops@example.com }
codes: { scheme: counter, alphabet: print }
store:
  url: sqlite:///var/lib/waypost/waypost.db
