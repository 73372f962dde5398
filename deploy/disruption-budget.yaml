apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flowops
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: flowops
