apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: flowops
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: flowops
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # A replica is one process, so it can use one core.
        target: {type: AverageValue, averageValue: 600m}
