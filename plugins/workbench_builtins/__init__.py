"""The built-in components. They import only `workbench.api`, as any plugin does."""
