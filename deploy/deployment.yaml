apiVersion: apps/v1
kind: Deployment
metadata:
  name: flowops
spec:
  # The autoscaler owns the number of replicas. Giving one here would reset it at each apply.
  selector:
    matchLabels:
      app.kubernetes.io/name: flowops
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flowops
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before SIGTERM, then the default `limits.run_timeout`, then a margin.
      terminationGracePeriodSeconds: 330
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: flowops
      containers:
        - name: flowops
          image: flowops
          args: [serve, --git, $(FLOWS_URL), --ref, $(FLOWS_REF), --http, "0.0.0.0:8000"]
          envFrom:
            - configMapRef:
                name: flowops
          env:
            # git reads its credentials from the mounted file, so they are in no URL and no process list.
            - {name: GIT_CONFIG_COUNT, value: "1"}
            - {name: GIT_CONFIG_KEY_0, value: credential.helper}
            - {name: GIT_CONFIG_VALUE_0, value: "!cat /etc/flowops/secrets/git-credentials; :"}
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Proxies learn that a pod is going only after it is told so itself.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /etc/flowops/secrets, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secrets
          secret:
            secretName: flowops
            defaultMode: 288 # 0440
        - name: scratch
          emptyDir: {}
