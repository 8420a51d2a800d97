# Completion for fish. skid itself finds the candidates.

function __skid_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l partial (string unescape -- $typed; or echo $typed)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    set -l answer ($program --complete $words[2..-1] "$partial" 2>/dev/null)
    set -l option (string match -r -- '^-[^=]*=' "$partial"; or echo)

    switch "$answer[1]"
        case files
            printf '%s\n' $option(__fish_complete_path (string replace -- "$option" '' "$partial"))
        case folders
            printf '%s\n' $option(__fish_complete_directories (string replace -- "$option" '' "$partial"))
        case 'program*'
            set -e words[1..(string split ' ' $answer[1])[2]]
            complete -C (string join ' ' -- (string escape -- $words) "$typed")
        case words
            string join \n -- $answer[2..-1]
    end
end

complete -c skid -f -a '(__skid_complete)'
