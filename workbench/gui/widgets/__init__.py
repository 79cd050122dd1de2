"""Controls, forms, tables and plots that any panel can use."""
