"""The Qt user interface: the main window and the tray icon."""
