apiVersion: v1
kind: Service
metadata:
  name: flowops
spec:
  selector:
    app.kubernetes.io/name: flowops
  ports:
    - name: http
      port: 80
      targetPort: http
  # An answer to an `ask`, or a legacy client's cancellation, must reach the replica that runs the call.
  sessionAffinity: ClientIP
