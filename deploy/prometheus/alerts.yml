# Put the address of your copy of the repository before each runbook_url.
groups:
  - name: streamregret-alerts
    rules:
      # The alert in the worker has already allowed for noise, so this one does not wait.
      - alert: StreamregretLosing
        expr: >-
          max by (job, stream, candidate) (
            streamregret_alert_lift_ratio
            and on (job, instance, stream) topk by (job, stream) (1, streamregret_rounds_total)
          )
          or 0 * max by (job, stream, candidate) (
            streamregret_alert_regret
            and on (job, instance, stream) topk by (job, stream) (1, streamregret_rounds_total)
          )
        keep_firing_for: 2m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ $labels.stream }} is losing to {{ $labels.candidate }}
            {{- if $value }} by {{ $value | humanizePercentage }}{{ end }}
          runbook_url: docs/dashboards.md#streamregretlosing

      # The total's alert is read afresh each time, so near its threshold it can come and go.
      - alert: StreamregretTotalLosing
        expr: >-
          max by (job, candidate) (
            streamregret_total_alert_lift_ratio
            and on (job, instance) topk by (job) (1, streamregret_total_rounds_total)
          )
          or 0 * max by (job, candidate) (
            streamregret_total_alert_regret
            and on (job, instance) topk by (job) (1, streamregret_total_rounds_total)
          )
        keep_firing_for: 10m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ $labels.job }} as a whole is losing to {{ $labels.candidate }}
            {{- if $value }} by {{ $value | humanizePercentage }}{{ end }}
          runbook_url: docs/dashboards.md#streamregrettotallosing

      # It names no candidate, since two that are close would take turns and start it again.
      - alert: StreamregretBehind
        expr: >-
          group by (job, stream) (
            streamregret_headline_state{state="behind"}
            and on (job, instance, stream) instance_stream:streamregret_rounds:owner
          )
          or group by (job) (
            streamregret_total_headline_state{state="behind"}
            and on (job, instance) instance:streamregret_total_rounds:owner
          )
        for: 10m
        keep_firing_for: 10m
        labels: {severity: ticket}
        annotations:
          summary: >-
            A challenger has proved better than what is served in
            {{ or $labels.stream (print $labels.job " as a whole") }}
          runbook_url: docs/dashboards.md#streamregretbehind

      - alert: StreamregretNotComparing
        expr: >-
          group by (job, stream) (
            streamregret_headline_state{state="silent"}
            and on (job, instance, stream) instance_stream:streamregret_rounds:owner
          )
          or group by (job) (
            streamregret_total_headline_state{state=~"silent|audit_failed"}
            and on (job, instance) instance:streamregret_total_rounds:owner
          )
        for: 10m
        keep_firing_for: 2m
        labels: {severity: ticket}
        annotations:
          summary: >-
            Nothing is being compared in {{ or $labels.stream (print $labels.job " as a whole") }}
          runbook_url: docs/dashboards.md#streamregretnotcomparing

      - alert: StreamregretLostBriefly
        expr: >-
          delta(stream:streamregret_alert_episodes:max[10m]) > 0
          unless on (job, stream) max_over_time(streamregret_alert_state{state="losing"}[15m]) == 1
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} began and stopped losing between two scrapes"
          runbook_url: docs/dashboards.md#streamregretlostbriefly

      - alert: StreamregretAuditFailed
        expr: max by (job, stream) (max_over_time(streamregret_alert_audit_failed[2m])) == 1
        labels: {severity: page}
        annotations:
          summary: "The propensities logged for {{ $labels.stream }} do not add up"
          runbook_url: docs/dashboards.md#streamregretauditfailed

      - alert: StreamregretStalled
        expr: changes(stream:streamregret_rounds:max[5m]) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} has scored no round for 15 minutes"
          runbook_url: docs/dashboards.md#streamregretstalled

      # The sum may fall while one partition is stuck.
      - alert: StreamregretLagging
        expr: >-
          job:streamregret_lag_records:sum > 10000 and on (job) (
            deriv(job:streamregret_lag_records:sum[10m]) >= 0
            or deriv(partition:streamregret_lag_records:max[10m]) >= 0
            and partition:streamregret_lag_records:max > 10000
          )
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind, and not catching up"
          runbook_url: docs/dashboards.md#streamregretlagging

      - alert: StreamregretCheckpointOld
        expr: streamregret_checkpoint_age_seconds > 600
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has written no checkpoint for {{ $value | humanizeDuration }}"
          runbook_url: docs/dashboards.md#streamregretcheckpointold

      - alert: StreamregretRejecting
        expr: shard:streamregret_events_rejected:ratio10m > 0.01
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: >-
            {{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records
            {{- with $labels.shard }} in shard {{ . }}{{ end }}
          runbook_url: docs/dashboards.md#streamregretrejecting

      - alert: StreamregretInputProblem
        expr: max by (job, kind) (max_over_time(streamregret_input_problems[2m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} misreads or leaves out some of its input: {{ $labels.kind }}"
          runbook_url: docs/dashboards.md#streamregretinputproblem

      # An unhealthy worker keeps its partitions, and may look well between its attempts.
      - alert: StreamregretWorkerUnhealthy
        expr: >-
          group by (job, instance) (
            min_over_time(streamregret_healthy[5m]) == 0
            or min_over_time(up[5m]) == 0 and on (job) streamregret_healthy
          )
          unless on (job, instance) max_over_time(streamregret_follower_healthy[1d])
          unless on (job, instance) instance:streamregret_replica:seen1d
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps failing, or does not answer"
          runbook_url: docs/dashboards.md#streamregretworkerunhealthy

      # A worker that has gone drops out of service discovery, and takes its `up` with it.
      - alert: StreamregretDown
        expr: >-
          group by (job) (max_over_time(streamregret_streams{state="ok"}[1d]))
          unless on (job) (streamregret_streams unless on (job, instance) streamregret_healthy == 0)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} has no healthy worker"
          runbook_url: docs/dashboards.md#streamregretdown

      - alert: StreamregretFollowerDown
        expr: >-
          group by (job) (max_over_time(streamregret_follower_healthy[1d]))
          unless on (job) streamregret_follower_healthy == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} has no healthy follower, so its total goes unwatched"
          runbook_url: docs/dashboards.md#streamregretfollowerdown

      - alert: StreamregretFollowerStale
        expr: >-
          min by (job) (
            streamregret_follower_checkpoint_age_seconds
            and on (job, instance) streamregret_follower_healthy == 1
          ) > 900
        labels: {severity: ticket}
        annotations:
          summary: "The total of {{ $labels.job }} has not moved for {{ $value | humanizeDuration }}"
          runbook_url: docs/dashboards.md#streamregretfollowerstale

      # A healthy trainer keeps StreamregretDown quiet, though nothing answers the application.
      - alert: StreamregretNoReplica
        expr: >-
          group by (job) (max_over_time(streamregret_replica_snapshot_version[1d]))
          unless on (job) streamregret_replica_snapshot_version
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} has no replica that answers"
          runbook_url: docs/dashboards.md#streamregretnoreplica

      - alert: StreamregretReplicaDown
        expr: >-
          instance:streamregret_replica:seen1d and on (job, instance) min_over_time(up[5m]) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The replica {{ $labels.instance }} of {{ $labels.job }} does not answer"
          runbook_url: docs/dashboards.md#streamregretreplicadown

      - alert: StreamregretReplicaStale
        expr: streamregret_replica_staleness_seconds > 600
        labels: {severity: ticket}
        annotations:
          summary: "The snapshot of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
          runbook_url: docs/dashboards.md#streamregretreplicastale

      # By its age, which grows at any rate of requests, and not by its size.
      - alert: StreamregretReplicaBacklog
        expr: streamregret_replica_backlog_seconds > 60
        keep_firing_for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has not reached its log for {{ $value | humanizeDuration }}"
          runbook_url: docs/dashboards.md#streamregretreplicabacklog

      - alert: StreamregretUnlogged
        expr: sum by (job) (increase(streamregret_replica_unlogged_total[10m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} gives answers that its log will never have"
          runbook_url: docs/dashboards.md#streamregretunlogged
