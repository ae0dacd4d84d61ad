name: Write "milk" in Notepad, and save it as todo.txt on the desktop
max_steps: 15
setup:
  - execute: taskkill /im notepad.exe /f
  - execute: del "%USERPROFILE%\Desktop\todo.txt"
  - launch: notepad.exe
  - sleep: 2
evaluate:
  - {check: file, path: '%USERPROFILE%\Desktop\todo.txt', contains: milk}
milestones:
  - {name: Text typed, check: screenshot, description: Notepad's text area shows the word milk}
  - {name: File saved, check: file, path: '%USERPROFILE%\Desktop\todo.txt'}
