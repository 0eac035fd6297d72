apiVersion: apps/v1
kind: Deployment
metadata:
  name: opjudge
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: opjudge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: opjudge
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The server answers the calls in hand for up to 25 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 7443
        runAsGroup: 7443
        fsGroup: 7443
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: opjudge
      containers:
        - name: server
          image: opjudge:cpu
          workingDir: /var/lib/opjudge
          args:
            - serve
            - --config=/etc/opjudge/config/serve.toml
            - --tls=/etc/opjudge/tls
            - --listen=0.0.0.0:7443
            - --metrics=0.0.0.0:9464
            # With a worker for each CPU, these add up to less than the limit. Past it, Kubernetes
            # would end the whole container, and not one worker.
            - --memory=12GiB
            - --worker-memory=4GiB
          resources:
            requests: {cpu: 4, memory: 32Gi}
            limits: {cpu: 4, memory: 32Gi}
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: opjudge-database, key: password}
            - name: PGSSLMODE
              value: verify-full
            - name: PGSSLROOTCERT
              value: /etc/opjudge/database/ca.crt
          ports:
            - {name: grpc, containerPort: 7443}
            - {name: metrics, containerPort: 9464}
          # The kubelet has no client certificate, so it cannot ask the gRPC port.
          startupProbe:
            httpGet: {port: metrics, path: /ready}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {port: metrics, path: /ready}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {port: metrics, path: /ready}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/opjudge/config, readOnly: true}
            - {name: tls, mountPath: /etc/opjudge/tls, readOnly: true}
            - {name: database, mountPath: /etc/opjudge/database, readOnly: true}
            - {name: state, mountPath: /var/lib/opjudge}
      volumes:
        - name: config
          configMap: {name: opjudge}
        - name: tls
          secret: {secretName: opjudge-tls, defaultMode: 0440}
        - name: database
          secret:
            secretName: opjudge-database
            items: [{key: ca.crt, path: ca.crt}]
        - name: state
          emptyDir: {sizeLimit: 256Mi}
