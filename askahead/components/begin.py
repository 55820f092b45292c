from askahead.components.base import component


@component
def begin(spec: str, date: str, force: bool, run_id: str, due_at: str, job: str) -> str:
    """Work out the night's date, and start its record unless the launcher has."""
    from askahead.night.opening import begin_night

    return begin_night(spec, date, force, run_id, due_at, job).model_dump_json()
