# Example alert rules, for centres that Prometheus scrapes under the job name "roomprint".
groups:
  - name: roomprint
    rules:
      - alert: RoomprintCentreDown
        expr: up{job="roomprint"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the token."

      - alert: RoomprintNotTracking
        expr: roomprint_tracking == 0 and roomprint_model_loaded == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} hears no node. Check their power and the network."

      - alert: RoomprintNodeDown
        expr: roomprint_node_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is not connected. Check its power and its network."

      - alert: RoomprintNodeFault
        expr: roomprint_node_finding{severity="error"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} reports {{ $labels.code }}. `roomprint doctor` gives the remedy."

      - alert: RoomprintNodeLeftOut
        expr: roomprint_node_left_out == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} disagrees with the others. It may have been moved."

      - alert: RoomprintNodeLosingSteps
        expr: roomprint_node_loss_ratio > 0.05 and roomprint_node_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} loses {{ $value | humanizePercentage }} of its steps."

      - alert: RoomprintSlow
        expr: histogram_quantile(0.99, rate(roomprint_latency_seconds_bucket[5m])) > 0.3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Latency p99 on {{ $labels.instance }} is over 300 ms. Check its load and the network."

      - alert: RoomprintBrokerDown
        expr: roomprint_mqtt_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no connection to its MQTT broker."
