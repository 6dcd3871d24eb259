# Every node of a fleet runs this same file. Give passwords in WAYPOST_STORE__URL and
# WAYPOST_REDIS__URL, or in PGPASSWORD.
listen: "[::]:80"
public_url: https://example.com
upstreams: [http://app.internal:3000]
sites:
  short: { public_url: "https://exa.mp" }
tls:
  listen: "[::]:443"
  redirect_http: true
  acme: { email: ops@example.com }
admin:
  listen: 0.0.0.0:8081
store:
  url: postgres://waypost@db-1.internal,db-2.internal/waypost?sslmode=verify-full
  replicas: ["postgres://waypost@db-2.internal/waypost?sslmode=verify-full"]
redis:
  url: redis+sentinel://redis-1.internal,redis-2.internal,redis-3.internal/waypost
limits: { drain_delay: 10s, drain_timeout: 10s }
log: { format: json }
