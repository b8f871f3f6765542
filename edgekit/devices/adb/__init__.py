"""Android devices and Linux boards, reached through an adb server."""
