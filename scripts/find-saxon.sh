#!/bin/sh
# Prints where the jar of Saxon-HE is, or fails. SAXON_JAR names one that no package manager has installed.
for jar in "${SAXON_JAR:-}" /usr/share/java/Saxon-HE.jar /usr/share/java/saxon.jar /usr/share/java/saxon/saxon.jar \
    /opt/homebrew/opt/saxon/libexec/saxon-he-[0-9]*.jar /usr/local/opt/saxon/libexec/saxon-he-[0-9]*.jar; do
    if [ -f "$jar" ]; then
        printf '%s\n' "$jar"
        exit 0
    fi
done
exit 1
