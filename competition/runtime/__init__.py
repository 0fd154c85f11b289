"""What any step may need: errors, files, progress, devices and plug-ins."""
