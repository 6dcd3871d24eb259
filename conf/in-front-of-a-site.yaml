# Short links on the domain of an existing site, with certificates from Let's Encrypt.
listen: "[::]:80"
public_url: https://example.com
hosts: [www.example.com]
upstreams: [http://127.0.0.1:3000]
tls:
  listen: "[::]:443"
  redirect_http: true
  acme: { email: ops@example.com }
store:
  url: sqlite:///var/lib/waypost/waypost.db
