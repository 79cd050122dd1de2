"""What each kind of component must do, and the values it is handed. Published by `workbench.api`."""
