"""The verdict on a learner that is not meant to have challengers."""

from dataclasses import replace

from streamregret.regret.report.verdict import Headline, Verdict

REASON = "there is no challenger, so only the intervals and the loss are tracked"


def uncontested(alert: Verdict, headline: Headline) -> tuple[Verdict, Headline]:
    """If its model is giving numbers, that nothing is compared is no fault and no all-clear."""
    if headline.state != "silent":
        return alert, headline
    return replace(alert, reason=REASON), Headline("undecided")
