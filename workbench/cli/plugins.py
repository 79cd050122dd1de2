"""The `plugins` command."""

import typer


def plugins() -> None:
    """List every component with its package and options, and any plugin that failed to load."""
    from workbench.model.recipe import SETTINGS
    from workbench.registry import describe_options, installed, summary

    for entry in installed().entries():
        component = entry.component
        typer.echo(
            f"{component.kind} {component.name}  ({entry.package} {entry.version})\n    {summary(component)}"
        )
        for name, default, text in describe_options(component):
            typer.echo(f"    {component.kind}.{name}={default}  {text}")
    for kind, options in SETTINGS.items():
        typer.echo(f"{kind}\n    {summary(options)}")
        for name, default, text in describe_options(options):
            typer.echo(f"    {kind}.{name}={default}  {text}")
    for failure in installed().failures:
        typer.echo(f"FAILED {failure.plugin}  ({failure.package} {failure.version})\n    {failure.error}")
