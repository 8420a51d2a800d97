# Completion for bash, with the bash-completion package. skid itself finds the candidates.
# shellcheck shell=bash

_skid() {
	# shellcheck disable=SC2034
	local cur prev words cword
	_init_completion -n =: || return
	local partial=${cur#[\"\']} program=${words[0]} answer
	[[ $program == \~/* ]] && program=$HOME/${program:2}
	mapfile -t answer < <("$program" --complete "${words[@]:1:cword-1}" "$partial" 2>/dev/null)

	case ${answer[0]-} in
	files | folders)
		[[ $cur == -*=* ]] && cur=${cur#*=}
		if [[ ${answer[0]} == files ]]; then _filedir; else _filedir -d; fi
		;;
	program*)
		# bash has split the line at each = and : too, so find the same place among its words.
		local before offset
		printf -v before %s "${words[@]:0:${answer[0]#* }}"
		for ((offset = 0; ${#before} && offset < COMP_CWORD; offset++)); do
			before=${before:${#COMP_WORDS[offset]}}
		done
		_command_offset "$offset"
		;;
	words)
		# Outside quotes, bash replaces only what follows the last = or : of the word.
		local kept='' line breaks=${COMP_WORDBREAKS//[^=:]/}
		[[ $partial == "$cur" && -n $breaks && $cur == *["$breaks"]* ]] && kept=${cur%"${cur##*["$breaks"]}"}
		for line in "${answer[@]:1}"; do
			line=${line%%$'\t'*}
			COMPREPLY+=("${line:${#kept}}")
		done
		;;
	esac
}

complete -F _skid skid
