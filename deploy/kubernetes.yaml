# Three hosts on one PostgreSQL database, for Kubernetes 1.30 or later. Set `image` and AGENTYARD_PUBLIC_URL, then:
#
#   kubectl create secret generic agentyard \
#       --from-literal=database-url='postgres://USER:PASSWORD@HOST/agentyard?sslmode=require' \
#       --from-literal=secret-key="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl exec deployment/agentyard -- agentyard key create --name operator --can admin
#
# Back the secret key up apart from the database. Ship agents with `agentyard deploy`. The Service is plain HTTP, so
# put an ingress with TLS in front of it. For an agentyard.toml, mount a ConfigMap at /etc/agentyard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentyard
  labels:
    app.kubernetes.io/name: agentyard
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: agentyard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: agentyard
    spec:
      # Above `preStop` (5 s) plus the host's `grace` (8 s).
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # The Service would otherwise add AGENTYARD_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: agentyard
      containers:
        - name: agentyard
          image: agentyard:0.1.0
          env:
            - name: AGENTYARD_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: agentyard
                  key: database-url
            - name: AGENTYARD_SECRET_KEY
              valueFrom:
                secretKeyRef:
                  name: agentyard
                  key: secret-key
            - name: AGENTYARD_LISTEN
              value: 0.0.0.0:8080
            - name: AGENTYARD_PUBLIC_URL
              value: https://agents.example.com
            - name: AGENTYARD_DATA
              value: /data
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz: a host that loses the database recovers by itself, and a restart would not help.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          # Lets the Service stop sending calls here before the host stops admitting them.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          # The host takes three quarters of the memory limit as its budget. Compiles run beside that.
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        # Compiled code and scratch folders. All that must last is in the database.
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: agentyard
  labels:
    app.kubernetes.io/name: agentyard
spec:
  selector:
    app.kubernetes.io/name: agentyard
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agentyard
  labels:
    app.kubernetes.io/name: agentyard
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: agentyard
