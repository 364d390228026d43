"""The page that a job asks to have saved."""

from streamregret.runtime.job import Job
from streamregret.runtime.output.paths import output_path
from streamregret.runtime.status import Status


def check_page(job: Job) -> None:
    """Fail now, and not after a long run, if the page cannot be saved."""
    if job.html:
        output_path(job.html, job)


def save_page(status: Status, job: Job) -> None:
    if job.html:
        from streamregret.export.page import save

        save(status, output_path(job.html, job))
