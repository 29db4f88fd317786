"""Check that our interpreter can stand in for a stock one."""
