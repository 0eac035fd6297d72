apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: opjudge, newTag: cuda}
patches:
  - target: {kind: Deployment, name: opjudge}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda}
      # There is one worker, for the one GPU.
      - {op: test, path: /spec/template/spec/containers/0/args/6, value: --worker-memory=4GiB}
      - {op: replace, path: /spec/template/spec/containers/0/args/6, value: --worker-memory=12GiB}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      # An update must not wait for a GPU to spare.
      - op: add
        path: /spec/strategy
        value: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  # A busy GPU does not show in the CPUs' load.
  - target: {kind: HorizontalPodAutoscaler, name: opjudge}
    patch: |
      - op: add
        path: /spec/metrics/-
        value:
          type: Pods
          pods:
            metric: {name: opjudge_busy_workers}
            target: {type: AverageValue, averageValue: 700m}
