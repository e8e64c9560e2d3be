"""Records as the steps of user actions, with each route's settings beside them."""

from audit.config import ANY_TOOL, Contract
from audit.model import Finding, Row
from audit.phrases import listed
from audit.store.database import as_json
from audit.store.logs import Logs


def define_actions(logs: Logs) -> list[Finding]:
    """Make the `attempts` and `steps` views for the scope in force."""
    database, config = logs.database, logs.config
    logged = [row["selected_action"] for row in database.rows("reports/logged_actions")]
    routes = {kind.route_id for kind in logs.kinds}
    database.run(
        "reports/actions",
        names=as_json([{"selected_action": name, "action": config.action(name)} for name in logged]),
        routes=as_json([_settings(logs, route) for route in sorted(routes)]),
        any_tool=ANY_TOOL,
    )
    if unknown := [name for name in logged if config.action(name) is None]:
        message = (
            f"the logged action {listed(unknown)} is not one that audit knows; map it under [actions] in audit.toml"
        )
        return [Finding("unknown_action", "warning", message)]
    return []


def _settings(logs: Logs, route: str) -> Row:
    settings = logs.config.route(route)
    contract = vars(settings.contract or Contract())
    return {**vars(settings), **contract, "route_id": route, "contract": settings.contract is not None}
