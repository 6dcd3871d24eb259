# /usr/share/doc/waypost/examples/waypost.yaml explains every key, and the files beside it are whole set-ups.
listen: 127.0.0.1:8080
# public_url: https://example.com
# upstreams: [http://127.0.0.1:3000]
store:
  url: sqlite:///var/lib/waypost/waypost.db
