# Writes gputopo's metrics for node_exporter's textfile collector on each GPU node. It does not probe.
# The image needs only a shell, glibc and the gputopo binary.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputopo
spec:
  selector:
    matchLabels: {app: gputopo}
  template:
    metadata:
      labels: {app: gputopo}
    spec:
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      containers:
        - name: gputopo
          image: registry.example.com/gputopo:0.1.0
          command:
            - sh
            - -c
            - |
              while true; do
                gputopo doctor --sysroot /host --no-probe --format prometheus -o /textfile/gputopo.prom
                sleep 300
              done
          env:
            # With NVIDIA's container runtime, these bring NVML and claim no GPU. Without it, links are still judged.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          securityContext:
            readOnlyRootFilesystem: true
            # Only for config space past its first 64 bytes. Without it, ACS is left unchecked.
            capabilities: {add: [SYS_ADMIN]}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: textfile, mountPath: /textfile}
      volumes:
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc, hostPath: {path: /proc}}
        - {name: textfile, hostPath: {path: /var/lib/prometheus/node-exporter, type: DirectoryOrCreate}}
