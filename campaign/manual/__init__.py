"""Campaigns in which a person does the measuring, and the tables that they keep."""
