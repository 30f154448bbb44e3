package embedded

const unicodeLocale = "en_US.UTF-8"

const installCommand = "brew install postgresql@17"

var installPatterns = []string{
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin", "/Library/PostgreSQL/*/bin", "/opt/local/lib/postgresql*/bin",
}
