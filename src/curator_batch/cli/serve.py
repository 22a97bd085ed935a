"""`curator serve` and `curator token`: the review page and its access tokens."""

from typing import Annotated

import typer
from typer import Argument, Option

from curator_batch.cli.output import Format, FormatOption, print_json, print_message, print_result, print_table
from curator_batch.cli.state import get_settings, get_user_key, open_state
from curator_batch.review.choices import TokenRole

app = typer.Typer()
token = typer.Typer(no_args_is_help=True, help="Tokens for the review page and its API.")
app.add_typer(token, name="token")


@app.command("serve")
def serve_page(
    ctx: typer.Context,
    port: Annotated[int | None, Option(min=0, max=65535, help="By default web.port; 0 takes a free one.")] = None,
    host: Annotated[str | None, Option(help="By default web.host, which is loopback.")] = None,
) -> None:
    """Serve the review page and its JSON API. The first start prints a sign-in link."""
    from curator_batch.web import server

    settings = get_settings(ctx)
    flags = {name: value for name, value in {"port": port, "host": host}.items() if value is not None}
    server.run_server(settings, settings.web.model_copy(update=flags), print_result, print_message)


@token.command("create")
def create_token(
    ctx: typer.Context,
    name: Annotated[str, Argument(help="Who holds it, as the audit trail will say.")],
    role: Annotated[
        TokenRole,
        Option(help="Decides for a company, a department or their own private items; or reads what is approved."),
    ],
    company: Annotated[str | None, Option(help="By default the only one; '' for logs that name none.")] = None,
    department: Annotated[str | None, Option(help="A reviewer's, user's or agent's department.")] = None,
    user: Annotated[str | None, Option(help="The user as the logs name them, for a user or their agent.")] = None,
) -> None:
    """Create a token and print it, once. Only its hash is stored."""
    from curator_batch.library.analyst_tables import fetch_analyst_records
    from curator_batch.review.auth import tokens
    from curator_batch.review.auth.access import get_operator
    from curator_batch.review.queries import list_scopes
    from curator_batch.scope import Scope, match_known_spelling

    with open_state(ctx) as (settings, store):
        company = tokens.get_unique_company(store, settings) if company is None else company or None
        scope = Scope(company, department or None, user=get_user_key(settings, user or None))
        known_scopes = {
            *list_scopes(store),
            *(Scope(source.company or company, source.department) for source in settings.sources),
            *fetch_analyst_records(settings, Scope, "library/used_scopes"),
        }
        scope = match_known_spelling(scope, known_scopes)
        page_url = tokens.get_page_url(settings, store)
        created, secret = tokens.create_token(store, get_operator(), name, role, scope)
    print_result(secret)
    audience = scope if company or department else "for logs that name no company"
    print_message(f"Created {created.token_id}: {role}, {audience}.")
    if not any(map(scope.tenant.contains, known_scopes)):
        names = ", ".join(sorted(map(str, known_scopes))) or "none yet"
        warning = f"no run, proposal or source belongs to {scope}, so this token sees nothing"
        print_message(f"warning: {warning}. Known: {names}.")
    if role != "agent":
        print_message(f"Sign-in link: {page_url}/sign-in?token={secret}")


@token.command("list")
def list_tokens(ctx: typer.Context, output: FormatOption = Format.table) -> None:
    """List all tokens, including revoked ones."""
    from curator_batch.review.auth import tokens
    from curator_batch.review.auth.access import get_operator

    with open_state(ctx) as (_, store):
        rows = [stored.model_dump(mode="json") for stored in tokens.list_tokens(store, get_operator())]
    if output is Format.json:
        print_json(rows)
    else:
        print_table(list(tokens.Token.model_fields), (list(row.values()) for row in rows))


@token.command("revoke")
def revoke_token(ctx: typer.Context, name: Annotated[str, Argument(help="The token's name or id.")]) -> None:
    """Revoke a token. It is invalid immediately, including in active browser sessions."""
    from curator_batch.review.auth import tokens
    from curator_batch.review.auth.access import get_operator

    with open_state(ctx) as (_, store):
        tokens.revoke_token(store, get_operator(), name)
    print_result(f"revoked {name}")
