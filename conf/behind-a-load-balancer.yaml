# A CDN or load balancer ends TLS, and Waypost stands between it and the site.
listen: 0.0.0.0:8080
public_url: https://example.com
upstreams: [http://app-1.internal:3000, http://app-2.internal:3000]
proxy: { health_path: /health }
# Only these may say who the visitor is.
trusted_proxies: [10.0.0.0/8]
# For a balancer that passes TCP on, and names the visitor by the PROXY protocol:
# proxy_protocol: true
admin:
  # The balancer asks /readyz here. Keep the port off the internet.
  listen: 0.0.0.0:8081
limits:
  # Longer than the balancer takes to notice a failing /readyz.
  drain_delay: 10s
  drain_timeout: 10s
store:
  url: sqlite:///var/lib/waypost/waypost.db
