"""Other Ryu apps in the controller's process: what they own on a bridge, and what they may send."""
