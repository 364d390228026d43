# Streams and their counts move between workers, and resume from a checkpoint, not from zero.
# During a hand-over a series may be on two workers or on none, and may step back. So these rules
# take the greatest recent value over workers, and then its delta: `rate` would read a step back as
# a restart, and a sum would count a stream twice.
groups:
  - name: streamregret-recording
    rules:
      # Of the workers that show a stream, the one that is furthest on. Keep only its series with
      # `... and on (job, instance, stream) instance_stream:streamregret_rounds:owner`.
      - record: instance_stream:streamregret_rounds:owner
        expr: topk by (job, stream) (1, streamregret_rounds_total)

      # The same for the total, which two followers may show while one replaces the other.
      - record: instance:streamregret_total_rounds:owner
        expr: topk by (job) (1, streamregret_total_rounds_total)

      - record: stream:streamregret_rounds:max
        expr: max by (job, stream) (max_over_time(streamregret_rounds_total[2m]))
      - record: stream:streamregret_rounds:rate2m
        expr: clamp_min(delta(stream:streamregret_rounds:max[2m]), 0) / 120

      - record: stream:streamregret_alert_episodes:max
        expr: max by (job, stream) (max_over_time(streamregret_alert_episodes_total[2m]))

      - record: shard:streamregret_events_read:max
        expr: max by (job, shard) (max_over_time(streamregret_events_read_total[2m]))
      - record: shard_reason:streamregret_events_rejected:max
        expr: max by (job, shard, reason) (max_over_time(streamregret_events_rejected_total[2m]))
      # Zero before the first reject, so that the first ones are seen to rise.
      - record: shard:streamregret_events_rejected:max
        expr: >-
          sum by (job, shard) (shard_reason:streamregret_events_rejected:max)
          or 0 * shard:streamregret_events_read:max
      - record: shard:streamregret_events_rejected:ratio10m
        expr: >-
          clamp_min(delta(shard:streamregret_events_rejected:max[10m]), 0)
          / clamp_min(delta(shard:streamregret_events_read:max[10m]), 1)
      - record: job:streamregret_events_rejected:ratio10m
        expr: >-
          sum by (job) (clamp_min(delta(shard:streamregret_events_rejected:max[10m]), 0))
          / clamp_min(sum by (job) (clamp_min(delta(shard:streamregret_events_read:max[10m]), 0)), 1)

      - record: shard_outcome:streamregret_join_outcomes:max
        expr: max by (job, shard, outcome) (max_over_time(streamregret_join_outcomes_total[2m]))
      - record: outcome:streamregret_join_outcomes:rate2m
        expr: >-
          sum by (job, outcome)
          (clamp_min(delta(shard_outcome:streamregret_join_outcomes:max[2m]), 0)) / 120

      - record: partition:streamregret_lag_records:max
        expr: max by (job, topic, partition) (streamregret_lag_records)
      - record: job:streamregret_lag_records:sum
        expr: sum by (job) (partition:streamregret_lag_records:max)

      # What was a replica in the last day, and no worker. A service in one process is both.
      - record: instance:streamregret_replica:seen1d
        expr: >-
          group by (job, instance) (max_over_time(streamregret_replica_snapshot_version[1d]))
          unless on (job, instance) max_over_time(streamregret_healthy[1d])
