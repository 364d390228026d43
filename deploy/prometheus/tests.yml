# promtool test rules deploy/prometheus/tests.yml
rule_files: [rules.yml, alerts.yml]
evaluation_interval: 30s
group_eval_order: [streamregret-recording, streamregret-alerts]

tests:
  - name: a stream starts to lose, and a frozen former owner's alarm is ignored
    interval: 1m
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="oslo"}', values: 0+60x10}
      - {series: 'streamregret_alert_lift_ratio{job="j",instance="a",stream="oslo",candidate="new"}', values: _x5 0.25x5}
      - {series: 'streamregret_alert_regret{job="j",instance="a",stream="oslo",candidate="new"}', values: _x5 80x5}
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="lima"}', values: 100+60x10}
      - {series: 'streamregret_rounds_total{job="j",instance="frozen",stream="lima"}', values: 90x10}
      - {series: 'streamregret_alert_regret{job="j",instance="frozen",stream="lima",candidate="new"}', values: 5x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamregretLosing}
      - eval_time: 5m
        alertname: StreamregretLosing
        exp_alerts:
          - exp_labels: {severity: page, job: j, stream: oslo, candidate: new}
            exp_annotations:
              summary: oslo is losing to new by 25%
              runbook_url: docs/dashboards.md#streamregretlosing

  - name: an alarm with no lift outlasts a hand-over
    interval: 1m
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="oslo"}', values: 1 2 stale}
      - {series: 'streamregret_alert_regret{job="j",instance="a",stream="oslo",candidate="new"}', values: 8 9 stale}
    alert_rule_test:
      - eval_time: 3m
        alertname: StreamregretLosing
        exp_alerts:
          - exp_labels: {severity: page, job: j, stream: oslo, candidate: new}
            exp_annotations:
              summary: oslo is losing to new
              runbook_url: docs/dashboards.md#streamregretlosing
      - {eval_time: 6m, alertname: StreamregretLosing}

  - name: of two episodes and a move, only the episode that no scrape saw is reported as brief
    interval: 1m
    input_series:
      - {series: 'streamregret_alert_episodes_total{job="j",instance="a",stream="unseen"}', values: 0x4 1x5}
      - {series: 'streamregret_alert_episodes_total{job="j",instance="a",stream="seen"}', values: 0x4 1x5}
      - {series: 'streamregret_alert_state{job="j",instance="a",stream="seen",state="losing"}', values: 0x4 1 0x4}
      - {series: 'streamregret_alert_episodes_total{job="j",instance="a",stream="moved"}', values: 3x4 stale}
      - {series: 'streamregret_alert_episodes_total{job="j",instance="b",stream="moved"}', values: _x6 3x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamregretLostBriefly}
      - eval_time: 8m
        alertname: StreamregretLostBriefly
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, stream: unseen}
            exp_annotations:
              summary: unseen began and stopped losing between two scrapes
              runbook_url: docs/dashboards.md#streamregretlostbriefly

  - name: the audit fails
    interval: 1m
    input_series:
      - {series: 'streamregret_alert_audit_failed{job="j",instance="a",stream="oslo"}', values: 0 0 0 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamregretAuditFailed}
      - eval_time: 3m
        alertname: StreamregretAuditFailed
        exp_alerts:
          - exp_labels: {severity: page, job: j, stream: oslo}
            exp_annotations:
              summary: The propensities logged for oslo do not add up
              runbook_url: docs/dashboards.md#streamregretauditfailed

  - name: one stream stalls; one that moved on from a frozen worker does not
    interval: 1m
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="oslo"}', values: 0+60x5 300x20}
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="lima"}', values: 0+60x5 300x20}
      - {series: 'streamregret_rounds_total{job="j",instance="b",stream="lima"}', values: _x6 360+60x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: StreamregretStalled}
      - eval_time: 21m
        alertname: StreamregretStalled
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, stream: oslo}
            exp_annotations:
              summary: oslo has scored no round for 15 minutes
              runbook_url: docs/dashboards.md#streamregretstalled

  - name: throughput stays true through an overlap, and through a step back to a checkpoint
    interval: 30s
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="moved"}', values: 90000+30x10 90300x4 stale}
      - {series: 'streamregret_rounds_total{job="j",instance="b",stream="moved"}', values: _x11 90330+30x10}
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="restarted"}', values: 90000+30x10 90280 90360+30x10}
    promql_expr_test:
      - expr: max_over_time(stream:streamregret_rounds:rate2m[10m]) < bool 1.5
        eval_time: 10m
        exp_samples:
          - {labels: '{job="j",stream="moved"}', value: 1}
          - {labels: '{job="j",stream="restarted"}', value: 1}
      - expr: sum(stream:streamregret_rounds:rate2m)
        eval_time: 7m
        exp_samples: [{labels: "{}", value: 2}]

  - name: lag that grows fires; lag that drains, or is shown twice, does not
    interval: 1m
    input_series:
      - {series: 'streamregret_lag_records{job="growing",instance="a",topic="t",partition="0"}', values: 0+1000x30}
      - {series: 'streamregret_lag_records{job="growing",instance="b",topic="t",partition="1"}', values: 0+1000x30}
      - {series: 'streamregret_lag_records{job="draining",instance="a",topic="t",partition="0"}', values: 900000-1000x30}
      - {series: 'streamregret_lag_records{job="twice",instance="a",topic="t",partition="0"}', values: 6000x30}
      - {series: 'streamregret_lag_records{job="twice",instance="b",topic="t",partition="0"}', values: 6000x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: StreamregretLagging}
      - eval_time: 20m
        alertname: StreamregretLagging
        exp_alerts:
          - exp_labels: {severity: ticket, job: growing}
            exp_annotations:
              summary: growing is 40k records behind, and not catching up
              runbook_url: docs/dashboards.md#streamregretlagging

  - name: the checkpoint grows old
    interval: 1m
    input_series:
      - {series: 'streamregret_checkpoint_age_seconds{job="j",instance="a"}', values: 0+60x12}
    alert_rule_test:
      - {eval_time: 10m, alertname: StreamregretCheckpointOld}
      - eval_time: 11m
        alertname: StreamregretCheckpointOld
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, instance: a}
            exp_annotations:
              summary: a has written no checkpoint for 11m 0s
              runbook_url: docs/dashboards.md#streamregretcheckpointold

  - name: a first burst of rejects fires; old rejects that move to another worker do not
    interval: 1m
    input_series:
      - {series: 'streamregret_events_read_total{job="burst",instance="a"}', values: 0+1000x30}
      - {series: 'streamregret_events_rejected_total{job="burst",instance="a",reason="not_json"}', values: _x12 500x18}
      - {series: 'streamregret_events_read_total{job="moved",instance="a",shard="0"}', values: 9000+1000x10 stale}
      - {series: 'streamregret_events_rejected_total{job="moved",instance="a",shard="0",reason="not_json"}', values: 5000x10 stale}
      - {series: 'streamregret_events_read_total{job="moved",instance="b",shard="0"}', values: _x12 21000+1000x18}
      - {series: 'streamregret_events_rejected_total{job="moved",instance="b",shard="0",reason="not_json"}', values: _x12 5000x18}
    alert_rule_test:
      - {eval_time: 11m, alertname: StreamregretRejecting}
      - eval_time: 18m
        alertname: StreamregretRejecting
        exp_alerts:
          - exp_labels: {severity: ticket, job: burst}
            exp_annotations:
              summary: burst rejects 5% of its records
              runbook_url: docs/dashboards.md#streamregretrejecting

  - name: a job is down when its workers are gone or unhealthy, and not while one is well
    interval: 1m
    input_series:
      - {series: 'streamregret_streams{job="gone",instance="a",state="ok"}', values: 1 1 stale}
      - {series: 'streamregret_streams{job="sick",instance="a",state="ok"}', values: 1x10}
      - {series: 'streamregret_healthy{job="sick",instance="a"}', values: 1 1 0x8}
      - {series: 'streamregret_streams{job="scaled",instance="a",state="ok"}', values: 1 1 stale}
      - {series: 'streamregret_streams{job="scaled",instance="b",state="ok"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: StreamregretDown}
      - eval_time: 8m
        alertname: StreamregretDown
        exp_alerts:
          - exp_labels: {severity: page, job: gone}
            exp_annotations:
              summary: gone has no healthy worker
              runbook_url: docs/dashboards.md#streamregretdown
          - exp_labels: {severity: page, job: sick}
            exp_annotations:
              summary: sick has no healthy worker
              runbook_url: docs/dashboards.md#streamregretdown

  - name: one worker of several is unhealthy, on and off, or silent; a short outage is let pass
    interval: 1m
    input_series:
      - {series: 'streamregret_healthy{job="j",instance="well"}', values: 1x90}
      - {series: 'streamregret_healthy{job="j",instance="sick"}', values: 1 1 0x88}
      - {series: 'streamregret_healthy{job="j",instance="brief"}', values: 1 1 0 0 0 1x85}
      - {series: 'streamregret_healthy{job="j",instance="flapping"}', values: 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1x75}
      - {series: 'up{job="j",instance="frozen"}', values: 1 1 0x20 stale}
      - {series: 'up{job="unrelated",instance="x"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 11m, alertname: StreamregretWorkerUnhealthy}
      - eval_time: 13m
        alertname: StreamregretWorkerUnhealthy
        exp_alerts:
          - exp_labels: {severity: page, job: j, instance: sick}
            exp_annotations:
              summary: sick of j keeps failing, or does not answer
              runbook_url: docs/dashboards.md#streamregretworkerunhealthy
          - exp_labels: {severity: page, job: j, instance: flapping}
            exp_annotations:
              summary: flapping of j keeps failing, or does not answer
              runbook_url: docs/dashboards.md#streamregretworkerunhealthy
          - exp_labels: {severity: page, job: j, instance: frozen}
            exp_annotations:
              summary: frozen of j keeps failing, or does not answer
              runbook_url: docs/dashboards.md#streamregretworkerunhealthy
      - eval_time: 82m
        alertname: StreamregretWorkerUnhealthy
        exp_alerts:
          - exp_labels: {severity: page, job: j, instance: sick}
            exp_annotations:
              summary: sick of j keeps failing, or does not answer
              runbook_url: docs/dashboards.md#streamregretworkerunhealthy

  - name: a stuck partition, or a shard that rejects everything, is not hidden by busy ones
    interval: 1m
    input_series:
      - {series: 'streamregret_lag_records{job="j",instance="a",topic="t",partition="0"}', values: 900000-10000x30}
      - {series: 'streamregret_lag_records{job="j",instance="b",topic="t",partition="1"}', values: 20000+100x30}
      - {series: 'streamregret_events_read_total{job="j",instance="a",shard="0"}', values: 0+100000x30}
      - {series: 'streamregret_events_read_total{job="j",instance="b",shard="1"}', values: 0+100x30}
      - {series: 'streamregret_events_rejected_total{job="j",instance="b",shard="1",reason="no_key"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamregretLagging
        exp_alerts:
          - exp_labels: {severity: ticket, job: j}
            exp_annotations:
              summary: j is 722k records behind, and not catching up
              runbook_url: docs/dashboards.md#streamregretlagging
      - eval_time: 20m
        alertname: StreamregretRejecting
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, shard: "1"}
            exp_annotations:
              summary: j rejects 100% of its records in shard 1
              runbook_url: docs/dashboards.md#streamregretrejecting

  - name: an input problem in one shard fires, and outlasts a hand-over
    interval: 1m
    input_series:
      - {series: 'streamregret_input_problems{job="j",instance="a",shard="0",kind="times"}', values: 0x10}
      - {series: 'streamregret_input_problems{job="j",instance="b",shard="1",kind="times"}', values: 0 0 0 1 1 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamregretInputProblem}
      - eval_time: 5m
        alertname: StreamregretInputProblem
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, kind: times}
            exp_annotations:
              summary: "j misreads or leaves out some of its input: times"
              runbook_url: docs/dashboards.md#streamregretinputproblem

  - name: the total starts to lose, with or without a lift, and a follower that lags is ignored
    interval: 1m
    input_series:
      - {series: 'streamregret_total_rounds_total{job="j",instance="f"}', values: 100+60x20}
      - {series: 'streamregret_total_alert_lift_ratio{job="j",instance="f",candidate="new"}', values: _x5 0.33 stale}
      - {series: 'streamregret_total_alert_regret{job="j",instance="f",candidate="new"}', values: _x5 80 stale}
      - {series: 'streamregret_total_rounds_total{job="j",instance="lagging"}', values: 90x20}
      - {series: 'streamregret_total_alert_regret{job="j",instance="lagging",candidate="old"}', values: 5x20}
      - {series: 'streamregret_total_rounds_total{job="k",instance="f"}', values: 100+60x20}
      - {series: 'streamregret_total_alert_regret{job="k",instance="f",candidate="new"}', values: _x5 80 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamregretTotalLosing}
      - eval_time: 9m
        alertname: StreamregretTotalLosing
        exp_alerts:
          - exp_labels: {severity: page, job: j, candidate: new}
            exp_annotations:
              summary: j as a whole is losing to new by 33%
              runbook_url: docs/dashboards.md#streamregrettotallosing
          - exp_labels: {severity: page, job: k, candidate: new}
            exp_annotations:
              summary: k as a whole is losing to new
              runbook_url: docs/dashboards.md#streamregrettotallosing
      - {eval_time: 18m, alertname: StreamregretTotalLosing}

  - name: a stream and the total are behind; one that only a former owner shows so is not
    interval: 1m
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="oslo"}', values: 0+60x20}
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="lima"}', values: 100+60x20}
      - {series: 'streamregret_rounds_total{job="j",instance="frozen",stream="lima"}', values: 90x20}
      - {series: 'streamregret_total_rounds_total{job="j",instance="f"}', values: 0+120x20}
      - {series: 'streamregret_headline_state{job="j",instance="a",stream="oslo",state="behind"}', values: 1x20}
      - {series: 'streamregret_headline_state{job="j",instance="a",stream="lima",state="ok"}', values: 1x20}
      - {series: 'streamregret_headline_state{job="j",instance="frozen",stream="lima",state="behind"}', values: 1x20}
      - {series: 'streamregret_total_headline_state{job="j",instance="f",state="behind"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamregretBehind}
      - {eval_time: 12m, alertname: StreamregretNotComparing}
      - eval_time: 12m
        alertname: StreamregretBehind
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, stream: oslo}
            exp_annotations:
              summary: A challenger has proved better than what is served in oslo
              runbook_url: docs/dashboards.md#streamregretbehind
          - exp_labels: {severity: ticket, job: j}
            exp_annotations:
              summary: A challenger has proved better than what is served in j as a whole
              runbook_url: docs/dashboards.md#streamregretbehind

  - name: nothing is compared in a silent stream, a silent total, or a total that fails its audit
    interval: 1m
    input_series:
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="oslo"}', values: 0+60x20}
      - {series: 'streamregret_rounds_total{job="j",instance="a",stream="lima"}', values: 100+60x20}
      - {series: 'streamregret_rounds_total{job="j",instance="frozen",stream="lima"}', values: 90x20}
      - {series: 'streamregret_total_rounds_total{job="j",instance="f"}', values: 0+120x20}
      - {series: 'streamregret_headline_state{job="j",instance="a",stream="oslo",state="silent"}', values: 1x20}
      - {series: 'streamregret_headline_state{job="j",instance="a",stream="lima",state="ok"}', values: 1x20}
      - {series: 'streamregret_headline_state{job="j",instance="frozen",stream="lima",state="silent"}', values: 1x20}
      - {series: 'streamregret_total_headline_state{job="j",instance="f",state="silent"}', values: 1x20}
      - {series: 'streamregret_total_rounds_total{job="k",instance="f"}', values: 0+120x20}
      - {series: 'streamregret_total_headline_state{job="k",instance="f",state="audit_failed"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamregretNotComparing}
      - {eval_time: 12m, alertname: StreamregretBehind}
      - eval_time: 12m
        alertname: StreamregretNotComparing
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, stream: oslo}
            exp_annotations:
              summary: Nothing is being compared in oslo
              runbook_url: docs/dashboards.md#streamregretnotcomparing
          - exp_labels: {severity: ticket, job: j}
            exp_annotations:
              summary: Nothing is being compared in j as a whole
              runbook_url: docs/dashboards.md#streamregretnotcomparing
          - exp_labels: {severity: ticket, job: k}
            exp_annotations:
              summary: Nothing is being compared in k as a whole
              runbook_url: docs/dashboards.md#streamregretnotcomparing

  - name: a follower that is silent or unhealthy is down, and is no worker; one that was replaced is not
    interval: 1m
    input_series:
      - {series: 'streamregret_healthy{job="silent",instance="a"}', values: 1x20}
      - {series: 'streamregret_follower_healthy{job="silent",instance="f"}', values: 1 1 stale}
      - {series: 'up{job="silent",instance="f"}', values: 1 1 0x18}
      - {series: 'streamregret_follower_healthy{job="sick",instance="f"}', values: 1 1 0x18}
      - {series: 'streamregret_follower_checkpoint_age_seconds{job="sick",instance="f"}', values: 0+60x20}
      - {series: 'streamregret_follower_healthy{job="replaced",instance="f"}', values: 1 1 stale}
      - {series: 'streamregret_follower_healthy{job="replaced",instance="g"}', values: _x3 1x17}
    alert_rule_test:
      - {eval_time: 11m, alertname: StreamregretFollowerDown}
      - eval_time: 13m
        alertname: StreamregretFollowerDown
        exp_alerts:
          - exp_labels: {severity: ticket, job: silent}
            exp_annotations:
              summary: silent has no healthy follower, so its total goes unwatched
              runbook_url: docs/dashboards.md#streamregretfollowerdown
          - exp_labels: {severity: ticket, job: sick}
            exp_annotations:
              summary: sick has no healthy follower, so its total goes unwatched
              runbook_url: docs/dashboards.md#streamregretfollowerdown
      - {eval_time: 18m, alertname: StreamregretWorkerUnhealthy}
      - {eval_time: 18m, alertname: StreamregretFollowerStale}

  - name: the workers are gone, and their healthy follower goes stale and hides nothing
    interval: 1m
    input_series:
      - {series: 'streamregret_streams{job="j",instance="a",state="ok"}', values: 1 1 stale}
      - {series: 'streamregret_follower_healthy{job="j",instance="f"}', values: 1x20}
      - {series: 'streamregret_total_streams{job="j",instance="f"}', values: 6x20}
      - {series: 'streamregret_follower_checkpoint_age_seconds{job="j",instance="f"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 8m
        alertname: StreamregretDown
        exp_alerts:
          - exp_labels: {severity: page, job: j}
            exp_annotations:
              summary: j has no healthy worker
              runbook_url: docs/dashboards.md#streamregretdown
      - {eval_time: 15m, alertname: StreamregretFollowerStale}
      - eval_time: 16m
        alertname: StreamregretFollowerStale
        exp_alerts:
          - exp_labels: {severity: ticket, job: j}
            exp_annotations:
              summary: The total of j has not moved for 16m 0s
              runbook_url: docs/dashboards.md#streamregretfollowerstale

  - name: a healthy trainer does not hide that all replicas are gone, nor a replica that the trainer is
    interval: 1m
    input_series:
      - {series: 'streamregret_streams{job="unserved",instance="t",state="ok"}', values: 1x10}
      - {series: 'streamregret_healthy{job="unserved",instance="t"}', values: 1x10}
      - {series: 'streamregret_replica_snapshot_version{job="unserved",instance="a"}', values: 0 0 stale}
      - {series: 'streamregret_replica_snapshot_version{job="unserved",instance="b"}', values: 0 0 stale}
      - {series: 'streamregret_streams{job="untrained",instance="t",state="ok"}', values: 1 1 stale}
      - {series: 'streamregret_replica_snapshot_version{job="untrained",instance="a"}', values: 5x10}
      - {series: 'streamregret_replica_snapshot_version{job="replaced",instance="a"}', values: 5 5 stale}
      - {series: 'streamregret_replica_snapshot_version{job="replaced",instance="b"}', values: _x3 5x7}
    alert_rule_test:
      - {eval_time: 3m, alertname: StreamregretNoReplica}
      - eval_time: 5m
        alertname: StreamregretNoReplica
        exp_alerts:
          - exp_labels: {severity: page, job: unserved}
            exp_annotations:
              summary: unserved has no replica that answers
              runbook_url: docs/dashboards.md#streamregretnoreplica
      - eval_time: 8m
        alertname: StreamregretDown
        exp_alerts:
          - exp_labels: {severity: page, job: untrained}
            exp_annotations:
              summary: untrained has no healthy worker
              runbook_url: docs/dashboards.md#streamregretdown

  - name: a replica that does not answer is no worker, but a service in one process is
    interval: 1m
    input_series:
      - {series: 'streamregret_healthy{job="j",instance="t"}', values: 1x20}
      - {series: 'streamregret_replica_snapshot_version{job="j",instance="dead"}', values: 5 5 stale}
      - {series: 'up{job="j",instance="dead"}', values: 1 1 0x18}
      - {series: 'streamregret_replica_snapshot_version{job="j",instance="restarted"}', values: 5 5 stale 5x17}
      - {series: 'up{job="j",instance="restarted"}', values: 1 1 0 1x17}
      - {series: 'streamregret_replica_snapshot_version{job="whole",instance="a"}', values: 5x20}
      - {series: 'streamregret_healthy{job="whole",instance="a"}', values: 1 1 0x18}
    alert_rule_test:
      - {eval_time: 11m, alertname: StreamregretReplicaDown}
      - {eval_time: 13m, alertname: StreamregretNoReplica}
      - eval_time: 13m
        alertname: StreamregretReplicaDown
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, instance: dead}
            exp_annotations:
              summary: The replica dead of j does not answer
              runbook_url: docs/dashboards.md#streamregretreplicadown
      - eval_time: 13m
        alertname: StreamregretWorkerUnhealthy
        exp_alerts:
          - exp_labels: {severity: page, job: whole, instance: a}
            exp_annotations:
              summary: a of whole keeps failing, or does not answer
              runbook_url: docs/dashboards.md#streamregretworkerunhealthy

  - name: one replica gets no new snapshot, while another is always a few seconds behind
    interval: 1m
    input_series:
      - {series: 'streamregret_replica_staleness_seconds{job="j",instance="a"}', values: 0+60x12}
      - {series: 'streamregret_replica_staleness_seconds{job="j",instance="b"}', values: 5x12}
    alert_rule_test:
      - {eval_time: 10m, alertname: StreamregretReplicaStale}
      - eval_time: 11m
        alertname: StreamregretReplicaStale
        exp_alerts:
          - exp_labels: {severity: ticket, job: j, instance: a}
            exp_annotations:
              summary: The snapshot of a is 11m 0s behind
              runbook_url: docs/dashboards.md#streamregretreplicastale

  - name: a backlog grows until answers go unlogged; a hiccup and a restart raise nothing
    interval: 1m
    input_series:
      - {series: 'streamregret_replica_backlog_seconds{job="j",instance="a"}', values: 0+60x6 0x15}
      - {series: 'streamregret_replica_unlogged_total{job="j",instance="a"}', values: 0x4 100 200x15}
      - {series: 'streamregret_replica_backlog_seconds{job="k",instance="a"}', values: 0 20 0x20}
      - {series: 'streamregret_replica_unlogged_total{job="k",instance="a"}', values: 7 7 0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamregretReplicaBacklog}
      - eval_time: 2m
        alertname: StreamregretReplicaBacklog
        exp_alerts:
          - exp_labels: {severity: page, job: j, instance: a}
            exp_annotations:
              summary: a has not reached its log for 2m 0s
              runbook_url: docs/dashboards.md#streamregretreplicabacklog
      - {eval_time: 4m, alertname: StreamregretUnlogged}
      - eval_time: 5m
        alertname: StreamregretUnlogged
        exp_alerts:
          - exp_labels: {severity: page, job: j}
            exp_annotations:
              summary: j gives answers that its log will never have
              runbook_url: docs/dashboards.md#streamregretunlogged
      - {eval_time: 10m, alertname: StreamregretReplicaBacklog}
      - {eval_time: 18m, alertname: StreamregretUnlogged}
