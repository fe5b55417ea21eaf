"""The hexa-lab command."""
