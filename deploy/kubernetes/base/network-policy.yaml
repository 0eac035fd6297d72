apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: opjudge
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: opjudge
  policyTypes: [Ingress, Egress]
  ingress:
    # Add an ipBlock for device hosts outside the cluster, or with hostNetwork.
    - ports: [{port: grpc}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              opjudge-client: "true"
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
  egress:
    # PostgreSQL and DNS, wherever the cluster has them.
    - ports: [{port: 5432}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
