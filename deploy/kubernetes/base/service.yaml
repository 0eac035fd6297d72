apiVersion: v1
kind: Service
metadata:
  name: opjudge
spec:
  # The name leads to every ready replica, and each client spreads its streams over them.
  clusterIP: None
  selector:
    app.kubernetes.io/name: opjudge
  ports:
    - {name: grpc, port: 7443, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
