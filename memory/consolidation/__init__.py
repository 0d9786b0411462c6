"""Turning conversations into facts and history, through the chain, without ever losing one."""
