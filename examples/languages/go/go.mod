module events

go 1.22
