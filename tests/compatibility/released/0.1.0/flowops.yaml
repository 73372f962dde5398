name: shop
instructions: Tools for the shop.
vars:
  region: eu
  catalogue: {env: SHOP_CATALOGUE_URL, default: "http://127.0.0.1:8080"}
secrets: [SHOP_KEY]
apis:
  crm:
    url: https://crm.example.com/v2
    headers: {Accept: application/json}
    oauth: {token_url: "https://id.example.com/token", client_id: shop, client_secret: "{{ secrets.SHOP_KEY }}"}
servers:
  stock: {url: "https://stock.example.com/mcp", headers: {Authorization: "Bearer {{ secrets.SHOP_KEY }}"}}
models:
  default: {url: "http://127.0.0.1:11434/v1", model: small}
auth:
  tokens: [{secret: SHOP_KEY, scopes: [orders]}]
lint: {ignore: [unused-parameter]}
limits: {run_timeout: 2m, request_bytes: 1MiB}
