services:
  press:
    image: press:1
