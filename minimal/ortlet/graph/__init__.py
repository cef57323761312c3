"""The intermediate representation that both distributions work on."""
