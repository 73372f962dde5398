# Three replicas that follow a git repository. docs/deployment.md says what to change.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
images:
  - name: flowops
    newName: registry.example.com/flowops
    newTag: 0.3.0
configMapGenerator:
  - name: flowops
    literals:
      - FLOWS_URL=https://git.example.com/acme/tools.git
      - FLOWS_REF=main
      # One line for each name under `secrets` in flowops.yaml.
      - AGENT_TOKEN_FILE=/etc/flowops/secrets/AGENT_TOKEN
      - STATE_KEY_FILE=/etc/flowops/secrets/STATE_KEY
