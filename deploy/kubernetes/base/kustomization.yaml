apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: opjudge
resources:
  - deployment.yaml
  - service.yaml
  - network-policy.yaml
  - scaling.yaml
configMapGenerator:
  - name: opjudge
    files: [serve.toml]
