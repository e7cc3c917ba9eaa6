from strcr.cli import main

raise SystemExit(main())
