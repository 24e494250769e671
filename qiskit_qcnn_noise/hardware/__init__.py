"""Jobs on a device, their journal and their price."""
