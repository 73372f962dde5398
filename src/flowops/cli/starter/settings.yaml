# yaml-language-server: $schema=schemas/settings.schema.json
name: flowops # as clients see the server

# vars:
#   catalogue: {env: CATALOGUE_URL, default: "http://127.0.0.1:8080"}
# secrets: [API_TOKEN] # from $API_TOKEN, or from the file at $API_TOKEN_FILE
# apis: # for steps such as `http: {api: catalogue, path: /items}`
#   catalogue:
#     url: "{{ vars.catalogue }}"
#     headers: {Authorization: "Bearer {{ secrets.API_TOKEN }}"}
