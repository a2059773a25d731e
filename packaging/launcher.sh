#!/bin/sh
# Starts the bundled editor. Its libraries would otherwise look for fonts and keyboard data where they were built.
bundle=$(dirname "$(dirname "$(readlink -f "$0")")")
export FONTCONFIG_FILE="$bundle/share/tensorloom/fonts.conf"
export XKB_CONFIG_ROOT="${XKB_CONFIG_ROOT:-/usr/share/X11/xkb}"
export XLOCALEDIR="${XLOCALEDIR:-/usr/share/X11/locale}"
exec "$bundle/libexec/tensorloom" "$@"
