apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: opjudge
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: opjudge}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Jobs check a few steps at a time, and a stream that has to move sends its tensors again.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: opjudge
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: opjudge
